//! The parts of our JSON that have the fields of a protobuf message, in the JSON's spelling.

use serde::{Deserialize, Serialize};

use super::scalars::{Count, Id, Time, Word};
use crate::v1;

pub fn convert<T, U: From<T>>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}

/// The JSON has one spelling for a message that is absent and one that is empty.
pub fn unless_empty<M: Default + PartialEq>(fields: impl Into<M>) -> Option<M> {
    Some(fields.into()).filter(|message| *message != M::default())
}

/// Declares a message's twin. A field in brackets is a list, and one after `+` the JSON's alone.
macro_rules! twin {
    (@type [$item:ty]) => { Vec<$item> };
    (@type ($kind:ty)) => { $kind };
    (@into $value:ident [$item:ty]) => { convert($value) };
    (@into $value:ident ($kind:ty)) => { $value.into() };
    ($message:ident $(+ $own:ident)? { $($field:ident $kind:tt),* }) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default, expecting = "an object")]
        #[allow(clippy::struct_field_names, reason = "the names are the JSON's")]
        pub struct $message {
            $(pub $own: String,)?
            $(pub $field: twin!(@type $kind)),*
        }

        impl From<v1::$message> for $message {
            fn from(v1::$message { $($field),* }: v1::$message) -> Self {
                Self { $($own: String::new(),)? $($field: twin!(@into $field $kind)),* }
            }
        }

        impl From<$message> for v1::$message {
            fn from($message { $($field,)* .. }: $message) -> Self {
                Self { $($field: twin!(@into $field $kind)),* }
            }
        }
    };
}

twin!(Run + profile_id {
    run_id(Id), repository(String), workflow(String), job(String), commit_sha(String),
    server_url(String), repository_id(Id), run_attempt(Count), github_job_id(Id),
    workflow_path(String), job_name(String), matrix[MatrixValue], event(String), git_ref(String),
    checkout_sha(String), pull_request(u64), head_ref(String), base_ref(String), runner_name(String)
});
twin!(MatrixValue { key(String), value(String) });
twin!(Package { ecosystem(String), name(String), version(String) });
twin!(Recorder { agent(String), agent_version(String), kernel_release(String) });
twin!(Gap { kind(Word<v1::GapKind>), count(u64), detail(String) });
twin!(Capture {
    complete(bool), gaps[Gap], attempted(u64), recorded(u64), folded(u64), lost(u64),
    sensors[Word<v1::Sensor>], began_after[String]
});
twin!(Step {
    id(Count), number(Count), name(String), name_source(Word<v1::StepNameSource>), action(String),
    scaffolding(bool), started_at(Time), ended_at(Time), programs[String]
});
