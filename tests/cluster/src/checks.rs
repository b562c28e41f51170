//! A cluster takes too long to start for one failure to end its run.

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
    process, thread,
    time::{Duration, Instant},
};

use crate::{
    cluster::{Cluster, say},
    runner::NAMESPACE,
};

const LONGEST_HOLD: Duration = Duration::from_mins(20);

impl Cluster {
    /// Whether it passed. If not, it is reported and counted, and its runners are removed.
    pub fn check(&self, check: impl FnOnce()) -> bool {
        if panic::catch_unwind(AssertUnwindSafe(check)).is_ok() {
            return true;
        }
        self.failures.set(self.failures.get() + 1);
        self.describe();
        if self.holds_on_failure {
            self.hold();
        }
        self.sh(&format!(
            "kubectl delete pods --namespace {NAMESPACE} --all --grace-period 1"
        ));
        false
    }

    /// Removes what a scenario that failed has left.
    pub fn clear(&self) {
        self.sh("for namespace in runprint runprint-agents; do helm uninstall runprint --namespace $namespace || :; done
            kubectl delete namespace runprint runprint-agents --ignore-not-found
            kubectl patch node node1 --patch '{\"spec\": {\"taints\": null}}'");
    }

    fn describe(&self) {
        let report = self.try_sh(
            r#"kubectl get pods --all-namespaces; kubectl get events --all-namespaces --field-selector type=Warning | tail
            kubectl get pods --all-namespaces --no-headers | while read -r namespace name _; do
                echo "--- $name"; kubectl logs --namespace "$namespace" "$name" --all-containers --tail 12 2>&1 || :
            done"#,
        );
        eprintln!("{}", report.unwrap_or_else(|errors| errors));
    }

    fn hold(&self) {
        let held = self.rig.write("held", "");
        let held = format!("/proc/{}/root{}", process::id(), held.display());
        let state = self.state.display();
        say(&format!(
            "try `tests/cluster/node/node.sh exec {state} kubectl get pods -A`, then `rm {held}`"
        ));
        let started = Instant::now();
        while Path::new(&held).exists() && started.elapsed() < LONGEST_HOLD {
            thread::sleep(Duration::from_secs(1));
        }
    }
}
