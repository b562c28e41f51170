"""Calls every method with a client made from the .proto files alone: grpc_client.py PROTO TOKEN."""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc


def generate(proto, out):
    files = [str(path) for path in Path(proto).rglob("*.proto")]
    outputs = [f"--python_out={out}", f"--grpc_python_out={out}"]
    command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{proto}", *outputs, *files]
    subprocess.run(command, check=True)
    sys.path.insert(0, out)
    names = ["query_pb2", "query_pb2_grpc", "results_pb2", "review_pb2"]
    return [importlib.import_module(f"runprint.v1.{name}") for name in names]


def code_of(call):
    try:
        call()
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def check(query, service, results, review, token):
    channel = grpc.insecure_channel("127.0.0.1:7411", [("grpc.enable_http_proxy", 0)])
    stub = service.QueryServiceStub(channel)
    options = {"metadata": [("authorization", f"Bearer {token}")], "timeout": 60}

    asked = query.SearchRequest(criteria=query.Criteria(destination="*.evil.test"))
    found = stub.Search(asked, **options)
    [sighting] = found.sightings
    assert sighting.activity.package.name == "left-pad"
    assert sighting.first_seen.commit_sha == "2" * 40
    assert sighting.first_seen.identity == results.IDENTITY_CONFIRMED
    assert (found.coverage.searched_jobs, found.coverage.incomplete_jobs) == (3, 1)
    assert code_of(lambda: stub.Search(asked, timeout=60)) == grpc.StatusCode.UNAUTHENTICATED

    asked, ids = query.ListProfilesRequest(page_size=2), []
    for size in [2, 1]:
        page = stub.ListProfiles(asked, **options)
        assert len(page.profiles) == size
        ids += [profile.id for profile in page.profiles]
        asked.page_token = page.next_page_token
    assert not asked.page_token

    profile = stub.GetProfile(query.GetProfileRequest(id=ids[1]), **options).profile
    assert profile.associations[1].remote_names[0].name == "collect.evil.test"
    bad = query.GetProfileRequest(id="7")
    assert code_of(lambda: stub.GetProfile(bad, **options)) == grpc.StatusCode.INVALID_ARGUMENT

    asked = query.CompareProfilesRequest(base_id=ids[2], head_id=ids[1])
    comparison = stub.CompareProfiles(asked, **options).comparison
    assert [it.activity.destination for it in comparison.added] == ["collect.evil.test"]
    asked = query.CompareCommitsRequest(repository="acme/shop", base_sha="1" * 7, head_sha="2" * 7)
    assert list(stub.CompareCommits(asked, **options).jobs) == [comparison]
    asked = query.GetReviewRequest(repository="acme/shop", pull_request=7)
    reviewed = stub.GetReview(asked, **options)
    assert reviewed.review.state == review.REVIEW_STATE_COMPLETE
    assert list(reviewed.jobs) == [comparison]

    watch = stub.WatchProfiles(query.WatchProfilesRequest(), **options)
    assert next(watch).resume_token
    watch.cancel()
    brief = stub.WatchProfiles(query.WatchProfilesRequest(), **{**options, "timeout": 0.3})
    assert code_of(lambda: list(brief)) == grpc.StatusCode.DEADLINE_EXCEEDED


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(*generate(sys.argv[1], folder), sys.argv[2])
