# The schema of a walkthrough, as an example that uses every field.
#
#   runprint pr explain 42 > walkthrough.yaml           a scaffold from the diff
#   runprint pr explain apply 42 -f walkthrough.yaml    validate and store; or pipe it in
#   runprint pr explain show 42                         read it back
#
# Keep the file out of the repository. Field names and keywords may be in any letter case.
# Where a list is expected, a single value will do.

# Required. The commit that this explains: its id, or at least 7 digits of it.
head: "9c1d4e7"

# Required. Markdown, as are detail, note, unproven and synthesis.
summary: |
  Events were acknowledged before they reached the disk. Now they are not.

# Required. How sure you are of the whole change: low, medium or high.
confidence: high

# The order in which the tree is read. The outline beside it is always top-down.
#   top-down   each claim before the blocks that establish it (the default)
#   bottom-up  the building blocks before the claim that they support
#   sandwich   the summary, then bottom-up, then the synthesis
layout: sandwich

# Required for the sandwich layout, and refused for the others.
synthesis: A client that has an ack may now forget the event.

# The ids of the two or three blocks to read if there are only five minutes.
critical_path: [ack, fsync]

# Required. The roots of the tree, in reading order. Together they prove the pull request.
blocks:
  - id: ack  # Letters, digits, - and _. Without it, one is made from the claim.
    claim: An ack now means the event is on disk  # Required. One sentence.
    detail: The handler waits for `append`, which used to run in the background.
    attention: scrutinize  # Required. How hard to look: skim, review or scrutinize.
    risk: high  # Required. How much breaks if it is wrong: low, medium or high.

    # The hunks that it explains: path, path#2, path#1-3 or path#1,4, as the scaffold numbers
    # them. A renamed file goes by its new path, and a file with no lines to show is one hunk.
    # Cover what needs explaining: the rest is listed as "Unaccounted for".
    covers:
      - src/server.rs#2

    # Each proof is of exactly one kind, and may have a caption. What it points at must exist,
    # but only a runtime proof is checked: nothing is run.
    proofs:
      # path::name, or only the name of a test that the diff defines. Its code is shown.
      - test: tests/journal.rs::append_is_durable
        caption: Reopens the journal without closing it
      - command: cargo test -p journal
      # A file to upload, in this one's folder or below. A stored one comes back as stored:DIGEST/NAME.
      - attachment: latency.png
      # Any code of the head, changed or not: path, path:10 or path:10-20.
      - code: src/journal.rs:1-3
      - link: https://ci.example.org/runs/7
      # The weakest. Pair it with `unproven`.
      - note: Pulled the plug twice by hand.
      # A chain that the head's CI jobs made: shown as recorded, not recorded or pending. It
      # explains each added chain that agrees with all of its fields, and never allows one.
      - runtime:
          destination: metrics.example.org  # Required. One host or address, with no wildcard.
          chain: [bash, node]  # The chain's last programs.
          job: CI / test  # Or just the job, or one leg of it.
          package: npm:metrics-client  # With or without its ecosystem and its version.
          port: 443
      # The short form: a destination, after as much of its chain as you like.
      - runtime: bash > curl > mirror.example.org
      # In place of a destination: read:, wrote:, ran:, memory_of: or environment_of:, and a name.

    # What you did not verify. Reviewers read this first.
    unproven:
      - The 503 path never runs in any test, since nothing simulates a full disk.

    # The blocks whose claims establish this one.
    children:
      - id: fsync
        claim: Append fsyncs before it returns
        attention: review
        risk: medium
        covers: src/journal.rs

# Limits
#   the document   1 MiB; 32 levels of YAML; 100 aliases, which stand for at most 1 MiB
#   blocks         3000, 8 deep, covering 50000 hunks in all
#   text           300 characters for a claim or a caption, 20000 for any other
#   proofs         1000, pointing at 100 files; 200 lines and 16 KiB of each are kept
#   attachments    20, of 10 MiB each and 25 MiB in all: PNG, JPEG, GIF, WebP, MP4, WebM, or
#                  UTF-8 text, which is only ever shown as text
#
# The format follows garden's walkthroughs. Runprint has no tie to garden.
