use super::{file::BLOCK_BYTES, *};

fn batch(job: u8, sequence: u64) -> Envelope {
    Envelope {
        job_id: vec![job; 16],
        sequence,
        payload: b"events".to_vec(),
        ..Envelope::default()
    }
}

fn lacks_room(spool: &Spool, job: u8) -> bool {
    spool.lacks_room_for(JobId::from([job; 16]))
}

fn sequences(spool: &mut Spool) -> Vec<u64> {
    let batches = spool.oldest(u64::MAX).into_iter();
    batches.map(|(_, envelope)| envelope.sequence).collect()
}

#[test]
fn a_restart_keeps_the_order_and_drops_only_what_cannot_be_read() {
    let directory = tempfile::tempdir().unwrap();
    let mut spool = Spool::open(directory.path(), 1 << 20).unwrap();
    (1..=6).for_each(|sequence| spool.push(&batch(1, sequence)).unwrap());
    spool.remove(0);
    let whole = fs::read(spool.path(2)).unwrap();
    // Cut at a field's boundary, so that only the checksum can tell.
    fs::write(spool.path(2), &whole[..whole.len() - 8]).unwrap();
    fs::remove_file(spool.path(3)).unwrap();
    fs::create_dir(spool.path(3)).unwrap();
    fs::write(spool.path(5), "").unwrap();

    let mut spool = Spool::open(directory.path(), 1 << 20).unwrap();
    spool.push(&batch(1, 7)).unwrap();
    assert_eq!(sequences(&mut spool), [2, 5, 7]);
    assert_eq!(spool.total.used(), 3 * BLOCK_BYTES);
}

#[test]
fn it_says_it_is_full_while_there_is_room_to_say_so() {
    let directory = tempfile::tempdir().unwrap();
    let mut spool = Spool::open(directory.path(), 4 * BLOCK_BYTES).unwrap();
    (1..=3).for_each(|job| spool.push(&batch(job, job.into())).unwrap());
    assert!(lacks_room(&spool, 9));
    spool.push(&batch(4, 4)).unwrap();
    assert_eq!(
        spool.push(&batch(5, 5)).unwrap_err().kind(),
        io::ErrorKind::StorageFull
    );
    assert_eq!(sequences(&mut spool), [1, 2, 3, 4]);
}

#[test]
fn a_noisy_job_stops_at_half_and_is_sent_after_a_quiet_one() {
    let directory = tempfile::tempdir().unwrap();
    let open = || Spool::open(directory.path(), 40 * BLOCK_BYTES).unwrap();
    let mut spool = open();
    for sequence in 1..=20 {
        assert!(!lacks_room(&spool, 1));
        spool.push(&batch(1, sequence)).unwrap();
    }
    assert!(lacks_room(&spool, 1));
    (101..=102).for_each(|sequence| spool.push(&batch(2, sequence)).unwrap());

    for mut spool in [spool, open()] {
        assert!(lacks_room(&spool, 1) && !lacks_room(&spool, 2));
        let first = spool.oldest(3 * BLOCK_BYTES).into_iter();
        let first: Vec<_> = first.map(|(_, envelope)| envelope.sequence).collect();
        assert_eq!(first, [1, 101, 102]);
    }
}

#[test]
fn what_the_disk_refuses_waits_in_memory_within_a_limit() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("spool");
    let mut spool = Spool::open(&directory, 1 << 30).unwrap();
    fs::remove_dir(&directory).unwrap();
    let large = |sequence| Envelope {
        payload: vec![0; usize::try_from(MEMORY_BYTES / 4 - BLOCK_BYTES / 2).unwrap()],
        ..batch(1, sequence)
    };
    (1..=2).for_each(|sequence| spool.push(&large(sequence)).unwrap());
    assert!(lacks_room(&spool, 1) && !lacks_room(&spool, 2));
    (3..=4).for_each(|sequence| spool.push(&large(sequence)).unwrap());
    assert!(spool.push(&batch(1, 5)).is_err());
    spool.remove(0);
    assert_eq!(sequences(&mut spool), [2, 3, 4]);

    fs::create_dir(&directory).unwrap();
    spool.push(&batch(1, 6)).unwrap();
    assert!(!lacks_room(&spool, 1));
    let mut next_agents = Spool::open(&directory, 1 << 30).unwrap();
    assert_eq!(sequences(&mut next_agents), [2, 3, 4, 6]);
}

#[test]
fn the_released_file_format_opens() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(
        directory.path().join("00000000000000000009.batch"),
        b"RPS1\x5d\xa6\x1f\x05\x18\x07",
    )
    .unwrap();
    assert_eq!(
        sequences(&mut Spool::open(directory.path(), 1 << 20).unwrap()),
        [7]
    );
}
