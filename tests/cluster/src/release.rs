//! An installed chart, as its operator and its readers see it.

use runprint_model::v1::{GetProfileRequest, Profile, query_service_client::QueryServiceClient};
use runprint_net::client::{Bearer, ClientArgs};
use tonic::{Code, Status};

use crate::cluster::{Cluster, eventually};

pub const AGENTS: &str = "--selector app.kubernetes.io/component=agent";
pub const QUERY_HOST: &str = "runprint-query.runprint.svc";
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
        cluster.sh(
            r"kubectl get --namespace runprint --output 'jsonpath={.data.ca\.crt}' secret/runprint-tls |
                base64 -d >chart-ca.pem",
        );
        let client = trusting(cluster, "chart-ca.pem");
        Self::at_service(cluster, reader_token, "https", client)
    }

    pub fn at_service(
        cluster: &'a Cluster,
        reader_token: String,
        scheme: &str,
        client: ClientArgs,
    ) -> Self {
        let address = cluster.sh(
            "kubectl get --namespace runprint --output 'jsonpath={.spec.clusterIP}' service/runprint-query",
        );
        let hosts = cluster
            .rig
            .write("hosts", format!("{address} {QUERY_HOST}\n"));
        std::fs::copy(hosts, "/etc/hosts").expect("write the rig's hosts file");
        Self {
            cluster,
            reader_token,
            query_url: format!("{scheme}://{QUERY_HOST}:7411"),
            client,
        }
    }

    pub fn through(cluster: &'a Cluster, reader_token: String, url: &str, authority: &str) -> Self {
        Self {
            cluster,
            reader_token,
            query_url: url.to_owned(),
            client: trusting(cluster, authority),
        }
    }

    fn get_profile(&self, id: &str) -> Result<Option<Profile>, Status> {
        self.cluster.rig.runtime.block_on(async {
            let url = self.query_url.parse().expect("a URL");
            let channel = self.client.channel(&url, true).expect("a channel");
            let token = Bearer::new(Some(&self.reader_token)).expect("a token");
            let mut query = QueryServiceClient::with_interceptor(channel, token);
            let request = GetProfileRequest { id: id.to_owned() };
            Ok(query.get_profile(request).await?.into_inner().profile)
        })
    }

    pub fn profile(&self, id: &str) -> Profile {
        let found = self.get_profile(id).expect("ask the Query service");
        found.expect("a profile")
    }

    /// Whether a call gets as far as the store.
    pub fn answers(&self) -> bool {
        let outcome = self.get_profile("00000000-0000-8000-8000-000000000000");
        outcome.is_err_and(|status| status.code() == Code::NotFound)
    }
}

fn trusting(cluster: &Cluster, authority: &str) -> ClientArgs {
    ClientArgs {
        ca_file: Some(cluster.rig.path(authority)),
        ..ClientArgs::default()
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
