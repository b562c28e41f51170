//! An installed chart, as its operator and its readers see it.

use runprint_model::v1::{GetProfileRequest, Profile, query_service_client::QueryServiceClient};
use runprint_net::client::{Bearer, ClientArgs};

use crate::cluster::{Cluster, eventually};

pub const AGENTS: &str = "--selector app.kubernetes.io/component=agent";
const PINS: &str = "/sys/fs/bpf/runprint";

/// The release `runprint` in the namespace `runprint`.
pub struct Release<'a> {
    pub cluster: &'a Cluster,
    pub reader_token: String,
    query_url: String,
    client: ClientArgs,
}

impl<'a> Release<'a> {
    /// Reads through the Query service's own address, and trusts the chart's authority.
    pub fn direct(cluster: &'a Cluster, reader_token: String) -> Self {
        let get = "kubectl get --namespace runprint --output";
        let address = cluster.sh(&format!(
            r"{get} 'jsonpath={{.data.ca\.crt}}' secret/runprint-tls | base64 -d >chart-ca.pem
            {get} 'jsonpath={{.spec.clusterIP}}' service/runprint-query"
        ));
        let host = "runprint-query.runprint.svc";
        cluster.rig.write("hosts", format!("{address} {host}\n"));
        std::fs::copy(cluster.rig.path("hosts"), "/etc/hosts").expect("write the rig's hosts file");
        let url = format!("https://{host}:7411");
        Self::through(cluster, reader_token, &url, "chart-ca.pem")
    }

    pub fn through(cluster: &'a Cluster, reader_token: String, url: &str, authority: &str) -> Self {
        Self {
            cluster,
            reader_token,
            query_url: url.to_owned(),
            client: ClientArgs {
                ca_file: Some(cluster.rig.path(authority)),
                ..ClientArgs::default()
            },
        }
    }

    pub fn profile(&self, id: &str) -> Profile {
        let response = self.cluster.rig.runtime.block_on(async {
            let channel = self.client.channel(&self.query_url.parse()?, false)?;
            let token = Bearer::new(Some(&self.reader_token))?;
            let mut query = QueryServiceClient::with_interceptor(channel, token);
            let request = GetProfileRequest { id: id.to_owned() };
            Ok::<_, Box<dyn std::error::Error>>(query.get_profile(request).await?)
        });
        let response = response.expect("ask the Query service").into_inner();
        response.profile.expect("a profile")
    }
}

impl Cluster {
    pub fn agent_log(&self, namespace: &str) -> String {
        let log = self.try_sh(&format!(
            "kubectl logs --namespace {namespace} {AGENTS} --tail -1"
        ));
        log.unwrap_or_default()
    }

    pub fn pinned_probes(&self) -> usize {
        let pins = self.sh(&format!("ls {PINS}"));
        pins.lines().filter(|pin| pin.starts_with("link_")).count()
    }

    /// Once the agent's pod is gone, nothing of it may be left in the kernel.
    pub fn expect_no_agent(&self) {
        eventually("the agent's pod to go", || {
            let pods = self.sh(&format!(
                "kubectl get pods --all-namespaces {AGENTS} --output name"
            ));
            pods.is_empty().then_some(())
        });
        assert_eq!(self.sh(&format!("ls {PINS}")), "", "these are still pinned");
    }

    pub fn remove_namespace(&self, name: &str) {
        self.sh(&format!("kubectl delete namespace {name}"));
    }
}
