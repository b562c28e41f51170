//! The stand-ins of `make incidents` that have no pull request.

#[test]
fn each_is_an_alert_or_is_found_by_a_search() {
    if runprint_rig::can_load_probes() {
        for noticed in runprint_e2e::incidents::try_out() {
            assert!(noticed.is_caught, "{noticed:?}");
        }
    }
}
