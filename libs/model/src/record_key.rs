//! The key of a record in the events topic: `<agent>/<job id in hex>`.

use crate::{AgentName, JobId};

pub fn encode(agent: &AgentName, job: JobId) -> Vec<u8> {
    format!("{agent}/{job}").into_bytes()
}

pub fn decode(key: &[u8]) -> Option<(AgentName, JobId)> {
    let (agent, job) = str::from_utf8(key).ok()?.split_once('/')?;
    let is_id = job.len() == 32 && job.bytes().all(|byte| byte.is_ascii_hexdigit());
    let job = u128::from_str_radix(job, 16).ok().filter(|_| is_id)?;
    Some((agent.parse().ok()?, job.to_be_bytes().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_its_agent_and_job() {
        let (agent, job) = ("vm-1".parse().unwrap(), JobId::from([7; 16]));
        let key = encode(&agent, job);
        assert_eq!(key, b"vm-1/07070707070707070707070707070707");
        assert_eq!(decode(&key), Some((agent, job)));
        assert_eq!(decode(b"vm-1/07"), None);
        assert_eq!(decode(&key[4..]), None);
    }
}
