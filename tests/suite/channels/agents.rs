//! A flow as an MCP server.

use axum::extract::Request;
use picoflow::mcp_server::McpApi;
use picoflow::server::Caller;
use picoflow_testkit::json;
use serde_json::Value;

use super::*;

struct Agent {
    url: String,
    /// Its tenant and its owner.
    name: &'static str,
}

async fn identify(mut request: Request) -> Request {
    let name = request.headers()["x-caller"].to_str().unwrap();
    let (tenant, owner) = name.split_once('/').unwrap();
    let caller = Caller::new().tenant(tenant).owner(owner);
    request.extensions_mut().insert(caller);
    request
}

impl Agent {
    async fn of(server: McpApi) -> Self {
        let url = serve(
            server
                .router()
                .layer(axum::middleware::map_request(identify)),
        )
        .await
            + "/mcp";
        Self {
            url,
            name: "north/ada",
        }
    }

    fn request(&self, method: &str, params: Value) -> reqwest::RequestBuilder {
        let request = client()
            .post(&self.url)
            .header("accept", "application/json, text/event-stream");
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        request.header("x-caller", self.name).json(&body)
    }

    async fn result(request: reqwest::RequestBuilder) -> Value {
        let mut answer: Value = request.send().await.unwrap().json().await.unwrap();
        assert_eq!(answer["error"], Value::Null);
        answer["result"].take()
    }

    async fn call(&self, arguments: Value) -> Value {
        Self::result(self.request(
            "tools/call",
            json!({ "name": "Tables", "arguments": arguments }),
        ))
        .await
    }

    /// As a client of revision 2026-07-28 that can ask its user.
    async fn call_with_user(&self, mut params: Value) -> Value {
        params["name"] = "Tables".into();
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
            "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} },
        });
        let request = self
            .request("tools/call", params)
            .header("mcp-protocol-version", "2026-07-28");
        Self::result(
            request
                .header("mcp-method", "tools/call")
                .header("mcp-name", "Tables"),
        )
        .await
    }
}

#[tokio::test]
async fn a_conversation_goes_on_over_calls_for_its_owner_alone() {
    let model = echo();
    let agent = Agent::of(McpApi::new(tables(&model).build().unwrap())).await;
    let session =
        agent.call(json!({ "message": "One" })).await["structuredContent"]["session"].take();
    let next = json!({ "message": "Two", "session": session });
    let expected = json!({ "reply": "Two", "session": session, "completed": false });
    assert_eq!(
        agent.call(next.clone()).await["structuredContent"],
        expected
    );
    assert_eq!(
        last_request(&model),
        ["user: One", "assistant: One", "user: Two"]
    );

    for name in ["north/bob", "south/ada"] {
        let result = Agent {
            url: agent.url.clone(),
            name,
        }
        .call(next.clone())
        .await;
        assert_eq!(result["isError"], true);
        assert_contains(&result["content"], "SESSION_GONE");
    }
    assert_eq!(model.requests().len(), 2);
}

#[tokio::test]
async fn no_argument_gives_an_approval() {
    let log = Log::default();
    let engine = tables(&MockModel::new().calls("pay", json!({})))
        .service(log.clone())
        .build()
        .unwrap();
    let agent = Agent::of(McpApi::new(engine)).await;
    let asked = agent.call(json!({ "message": "Pay" })).await["structuredContent"].take();
    assert!(asked["approval"].is_string());
    let yes = agent
        .call(json!({ "message": "yes", "session": asked["session"] }))
        .await;
    assert_eq!(yes["structuredContent"], asked);
    let forged =
        json!({ "message": "", "session": asked["session"], "approve": asked["approval"] });
    assert_contains(
        &agent.call(forged).await["content"],
        "unknown field `approve`",
    );
    assert_eq!(log.take(), [""; 0]);
}

#[tokio::test]
async fn the_customer_approves_through_their_client() {
    let cases = [
        (
            json!({ "action": "accept", "content": { "approve": true } }),
            "Over",
            1,
        ),
        (
            json!({ "action": "accept", "content": { "approve": false } }),
            "Over",
            0,
        ),
        (json!({ "action": "decline" }), "Over", 0),
        (
            json!({ "action": "accept", "content": {} }),
            "Pay the bill. Shall I go ahead?",
            0,
        ),
        (
            json!({ "action": "cancel" }),
            "Pay the bill. Shall I go ahead?",
            0,
        ),
    ];
    for (response, reply, payments) in cases {
        let log = Log::default();
        let model = MockModel::new().calls("pay", json!({})).says("Over");
        let agent = Agent::of(McpApi::new(
            tables(&model).service(log.clone()).build().unwrap(),
        ))
        .await;
        let arguments = json!({ "message": "Pay" });
        let asked = agent
            .call_with_user(json!({ "arguments": arguments }))
            .await;
        assert_eq!(
            asked["inputRequests"]["approve"]["params"]["message"],
            "Pay the bill. Shall I go ahead?"
        );
        let retry = json!({ "arguments": arguments, "requestState": asked["requestState"], "inputResponses": { "approve": response } });
        assert_eq!(
            agent.call_with_user(retry).await["structuredContent"]["reply"],
            reply
        );
        assert_eq!(log.take().len(), payments);
    }
}

chat_step!(Secret);
flow_of!(Internal: Secret);

#[tokio::test]
async fn it_serves_the_named_flows_and_hosts_and_refuses_bad_input() {
    let engine = tables(&MockModel::new().fails(bad_key()))
        .flow::<Internal>()
        .build()
        .unwrap();
    let agent = Agent::of(
        McpApi::new(engine)
            .flow::<Tables>("Book tables.")
            .host("a.org"),
    )
    .await;
    let list = || agent.request("tools/list", json!({}));
    let [tool] = Agent::result(list()).await["tools"]
        .as_array()
        .unwrap()
        .clone()
        .try_into()
        .unwrap();
    assert_contains(&tool["description"], "Book tables.");
    assert_eq!(tool["inputSchema"]["required"], json!(["message"]));
    let hidden = agent.request(
        "tools/call",
        json!({ "name": "Internal", "arguments": { "message": "Hi" } }),
    );
    assert_contains(
        hidden.send().await.unwrap().text().await.unwrap(),
        "no tool 'Internal'",
    );

    for (header, value, status) in [
        ("host", "a.org", 200),
        ("host", "b.org", 403),
        ("origin", "https://b.org", 403),
    ] {
        assert_eq!(
            list().header(header, value).send().await.unwrap().status(),
            status
        );
    }
    assert!(
        list()
            .body("{")
            .send()
            .await
            .unwrap()
            .status()
            .is_client_error()
    );
    assert_contains(
        &agent.call(json!({ "message": 5 })).await["content"],
        "do not fit",
    );
    assert_contains(
        &agent.call(json!({ "message": "Hi", "session": "7" })).await["content"],
        "`session`",
    );
    let failed = agent.call(json!({ "message": "Hi" })).await["content"].to_string();
    assert!(
        failed.contains("MODEL_FAILED") && !failed.contains("wrong key"),
        "{failed}"
    );
}
