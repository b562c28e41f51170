//! Batches from an agent that knows fields, values and kinds of event that this release does not.

use prost::{Message, encoding};
use runprint_model::v1::{Envelope, Event, Gap, event::Kind};

use crate::events::*;

/// A varint, a string and a message, with numbers that no release has used.
const NEW_FIELDS: &[u8] = b"\xc0\x3e\x07\xca\x3e\x02hi\xd2\x3e\x02\x08\x01";

fn field(number: u32, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoding::bytes::encode(number, &content.to_vec(), &mut bytes);
    bytes
}

/// The job's one batch, with new fields in it, in each event, and in each event's kind.
fn with_new_fields(events: &[Event], new_event: Option<&[u8]>) -> Envelope {
    let mut payload = runprint_model::batch::open(&envelope(1, 1, &[]))
        .unwrap()
        .encode_to_vec();
    for event in events {
        let mut kind = Vec::new();
        event.kind.as_ref().unwrap().encode(&mut kind);
        let (number, _) = encoding::decode_key(&mut kind.as_slice()).unwrap();
        // A message that stands twice is merged.
        let grown = [
            &event.encode_to_vec(),
            &field(number, NEW_FIELDS),
            NEW_FIELDS,
        ];
        payload.extend(field(2, &grown.concat()));
    }
    payload.extend(new_event.map(|event| field(2, event)).unwrap_or_default());
    payload.extend(NEW_FIELDS);
    let envelope = Envelope {
        compression: 0,
        payload,
        ..envelope(1, 1, &[])
    };
    Envelope::decode(&*[&envelope.encode_to_vec(), NEW_FIELDS].concat()).unwrap()
}

fn events() -> Vec<Event> {
    job([identified(5), fork(3, SHELL), reach(3, "a.test"), exit(3)])
}

#[test]
fn new_fields_change_nothing() {
    let profile = fold([&with_new_fields(&events(), None)]).profile();
    assert_eq!(profile, fold([&envelope(1, 1, &events())]).profile());
    assert_eq!(gaps(&profile), [""; 0]);
}

#[test]
fn a_new_kind_of_event_is_a_gap_and_costs_no_other_event() {
    let profile = fold([&with_new_fields(&events(), Some(&field(900, NEW_FIELDS)))]).profile();
    assert_eq!(lines(&profile), ["Worker *bash -> a.test [443]"]);
    assert_eq!(gaps(&profile), ["UnknownEvent 1"]);
}

#[test]
fn a_new_kind_of_gap_is_kept_through_a_checkpoint_and_in_json() {
    let gap = Gap {
        kind: 900,
        count: 2,
        detail: "new".into(),
    };
    let folded = fold(&envelopes(&job([Kind::Gap(gap.clone())]), 100));
    let restored = runprint_profiler::JobFold::restore(&folded.checkpoint());
    let profile = restored.unwrap().profile();
    let json = runprint_model::json::write(&profile);
    let capture = profile.capture.unwrap();
    assert_eq!((capture.complete, capture.gaps), (false, vec![gap]));
    let read = runprint_model::json::read(json.as_bytes()).unwrap();
    assert!(!read[0].capture.as_ref().unwrap().complete);
}

#[test]
fn a_new_compression_is_a_gap() {
    let mut batches = envelopes(&events(), 4);
    batches[1].compression = 900;
    assert!(gaps(&fold(&batches).profile()).contains(&"UndecodableBatch 1".to_owned()));
}
