//! Schemas as they go over the wire.

use super::*;

#[data]
enum Size {
    /// For one.
    Small,
    /// To share.
    Large,
}

#[data]
enum Delivery {
    Pickup { minutes: u8 },
    Courier { address: Address },
}

#[data]
struct Address {
    street: String,
    floor: Option<u8>,
}

#[data]
struct Person {
    name: String,
    age: u8,
}

chat_step!(Kitchen {
    type Output = Person;

    /// Order.
    #[tool]
    fn order(
        &self,
        _zone: u32,
        /// Where to bill.
        _billing: Address,
        _size: Size,
        _delivery: Option<Delivery>,
    ) {
    }

    /// Takes nothing.
    #[tool]
    fn ping(&self) {}

    /// Takes anything.
    #[tool]
    fn store(&self, _anything: Value) {}
});
flow_of!(Pizzeria: Kitchen);

async fn body(configure: fn(OpenAiBuilder) -> OpenAiBuilder) -> Value {
    let server = Server::replying([recorded("llamacpp_json_schema.json")]).await;
    let reply = engine_with::<Pizzeria>(configure(server.provider()))
        .run(Turn::new("Pizzeria"))
        .await
        .unwrap();
    assert_eq!(reply.text(), r#"{"name":"Ada","age":36}"#);
    server.body(0)
}

fn keys(object: &Value) -> Vec<&str> {
    object
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect()
}

#[tokio::test]
async fn schemas_use_only_what_every_provider_takes() {
    let body = body(|provider| provider).await;
    for refused in [
        "$schema",
        "$ref",
        "$defs",
        "oneOf",
        "uint",
        "strict",
        "\"title\"",
    ] {
        assert!(!body.to_string().contains(refused), "{refused} in {body:#}");
    }
    let parameters = |index: usize| &body["tools"][index]["function"]["parameters"];
    let order = &parameters(0)["properties"];
    assert_eq!(
        keys(order),
        ["zone", "billing", "size", "delivery"],
        "the author's order"
    );
    assert_eq!(order["billing"]["description"], "Where to bill.");
    let size = json!({ "type": "string", "enum": ["Small", "Large"], "description": "Small: For one.\nLarge: To share." });
    assert_eq!(order["size"], size);
    assert_eq!(
        parameters(1),
        &json!({ "type": "object", "properties": {}, "additionalProperties": false })
    );
    assert_eq!(
        parameters(2)["properties"]["anything"]["anyOf"][0],
        json!({ "type": "string" })
    );
    assert_eq!(
        keys(&body["response_format"]["json_schema"]["schema"]["properties"]),
        ["name", "age"]
    );
}

#[tokio::test]
async fn strict_mode_requires_every_property_where_it_can_express_the_schema() {
    let body = body(OpenAiBuilder::strict_schemas).await;
    let [order, _, store] = [0, 1, 2].map(|index| &body["tools"][index]["function"]);
    assert_eq!(
        (&order["strict"], &store["strict"]),
        (&json!(true), &Value::Null)
    );
    assert_eq!(
        order["parameters"]["required"],
        json!(["zone", "billing", "size", "delivery"])
    );
    let billing = &order["parameters"]["properties"]["billing"];
    assert_eq!(
        (&billing["required"], &billing["additionalProperties"]),
        (&json!(["street", "floor"]), &json!(false))
    );
    assert_eq!(body["response_format"]["json_schema"]["strict"], true);
}
