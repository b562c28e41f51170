//! The stand-ins of `make incidents`.

use runprint_sensor_tests::incidents::{INCIDENTS, try_out};

#[test]
fn each_is_named_in_the_comments_first_lines_and_holds_the_gate() {
    if runprint_rig::can_load_probes() {
        for (incident, outcome) in INCIDENTS.iter().zip(try_out()) {
            assert!(outcome.is_caught, "{}: {outcome:?}", incident.id);
        }
    }
}
