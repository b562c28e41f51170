//! A job for a runner that the rig does not start, as one in a pod.

use std::{net::Ipv4Addr, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value};

use super::{Job, Report, Service};
use crate::Rig;

pub struct Offer {
    /// For `ACTIONS_RUNNER_INPUT_JITCONFIG`, which is how ARC registers a runner.
    pub jit_config: String,
    service: Arc<Service>,
}

impl Rig {
    /// The runner gets the name in the job's identity, and reaches the job service at `address`.
    pub fn offer(&self, job: &Job, address: Ipv4Addr) -> Offer {
        let service = Service::start(&self.runtime, job, address);
        let files = service.registration(&job.identity.runner_name).into_iter();
        let encode = |(name, text): (&str, _)| (name.into(), BASE64_STANDARD.encode(text).into());
        let files = Value::from(files.map(encode).collect::<Map<_, _>>());
        Offer {
            jit_config: BASE64_STANDARD.encode(files.to_string()),
            service,
        }
    }
}

impl Offer {
    /// What the runner has reported so far.
    pub fn report(&self) -> Report {
        self.service.report.lock().expect("the report").clone()
    }
}
