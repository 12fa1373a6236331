//! What Prometheus would scrape.

use metrics_exporter_prometheus::PrometheusBuilder;
use picoflow::Limits;
use picoflow::store::Queue;

use super::*;

#[tokio::test(start_paused = true)]
async fn turns_models_tools_the_store_and_waiting_work_are_measured_with_no_name_of_anyone() {
    let recorder = PrometheusBuilder::new()
        .with_recommended_naming(true)
        .build_recorder();
    let _installed = ::metrics::set_default_local_recorder(&recorder);
    let calendar = Calendar::default();
    let model = obedient().latency(Duration::from_secs(2));
    let builder = calendar
        .give_to(salon(&model))
        .limits(Limits::default().worker_attempts(1));
    let engine = builder
        .observe(picoflow::metrics::observer())
        .build()
        .unwrap();
    let of_ada = |text| say("+15550100", text).tenant("north").owner("ada");
    let session = engine
        .run(of_ada("next").deliver())
        .await
        .unwrap()
        .session();
    engine.run(of_ada("stumble")).await.unwrap_err();
    engine
        .worker(async |_| Err("no signal".into()))
        .unwrap()
        .run_due()
        .await
        .unwrap();
    let other = engine
        .run(say("bob", "Hi").deliver())
        .await
        .unwrap()
        .session();
    engine.staff("Sam").take_over(other).await.unwrap();
    calendar.skip(Duration::from_secs(90));
    picoflow::metrics::measure_queues(&engine).await.unwrap();

    let page = recorder.handle().render();
    let value = |name: &str, label: &str| {
        let lines = page
            .lines()
            .filter(|line| line.starts_with(&format!("{name}{{")) && line.contains(label));
        lines
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum::<f64>()
    };
    let calls = model.requests().len() as f64;
    for (name, label, expected) in [
        ("picoflow_turns_total", r#"gen_ai_agent_name="Salon""#, 4.0),
        ("picoflow_turns_failed_total", "", 1.0),
        (
            "gen_ai_invoke_agent_duration_seconds_count",
            r#"error_type="TOOL_FAILED""#,
            1.0,
        ),
        ("gen_ai_invoke_agent_duration_seconds_sum", "", 2.0 * calls),
        (
            "gen_ai_client_operation_duration_seconds_count",
            r#"gen_ai_request_model="main""#,
            calls,
        ),
        (
            "gen_ai_client_token_usage_sum",
            r#"gen_ai_token_type="input""#,
            1000.0 * calls,
        ),
        ("picoflow_cost_nanodollars_total", "", 3e6 * calls),
        (
            "gen_ai_execute_tool_duration_seconds_count",
            r#"gen_ai_tool_name="stumble",error_type"#,
            1.0,
        ),
        (
            "db_client_operation_duration_seconds_count",
            r#"db_operation_name="post""#,
            1.0,
        ),
        ("picoflow_queue_depth", "parked", 1.0),
        ("picoflow_queue_depth", "due", 1.0),
    ] {
        assert_eq!(value(name, label), expected, "{name} in:\n{page}");
    }
    assert!(
        value(
            "gen_ai_client_operation_time_to_first_chunk_seconds_sum",
            ""
        ) >= 2.0
    );
    assert!(
        value("picoflow_queue_age_seconds", "due") >= 90.0
            && value("picoflow_queue_age_seconds", "parked") >= 90.0
    );
    assert_eq!(
        engine.queue_depth(Queue::Staff).await.unwrap(),
        (0, Duration::ZERO)
    );
    for private in ["ada", "5550100", "north", "Sam\"", &session.to_string()] {
        assert!(!page.contains(private), "{private}");
    }
}
