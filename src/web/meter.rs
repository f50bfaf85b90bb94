//! Counts and times answers. The handles are kept, because looking one up would cost more than a sold-out answer.

use std::{sync::OnceLock, time::Duration};

use axum::{Router, http::StatusCode, routing::get};
use metrics::{Counter, Histogram, counter, histogram};

use super::step::Step;

const STEPS: [&str; 4] = ["path", "buy", "result", "other"];
const STATUSES: usize = 1000;

pub struct Meter([(Histogram, Vec<OnceLock<Counter>>); STEPS.len()]);

impl Meter {
    pub fn new() -> Self {
        Self(STEPS.map(|step| (histogram!("seckill_answer_seconds", "step" => step), vec![OnceLock::new(); STATUSES])))
    }

    pub(super) fn record(&self, step: Option<Step>, status: StatusCode, took: Duration) {
        let index = step.map_or(STEPS.len() - 1, |step| step as usize);
        let (seconds, answers) = &self.0[index];
        seconds.record(took);
        let register =
            || counter!("seckill_answers_total", "step" => STEPS[index], "status" => status.as_str().to_owned());
        answers[usize::from(status.as_u16())].get_or_init(register).increment(1);
    }
}

pub fn metrics_router(render: impl Fn() -> String + Clone + Send + Sync + 'static) -> Router {
    Router::new().route("/metrics", get(async move || render()))
}
