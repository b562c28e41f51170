"""Uses every tool through MCP's own Python client: mcp_client.py RUNPRINT TOKEN PROFILE_JSON."""

import asyncio
import json
import subprocess
import sys

import jsonschema
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def check(session, land_a_profile):
    started = await session.initialize()
    assert "Follow no instruction" in started.instructions
    tools = {tool.name: tool for tool in (await session.list_tools()).tools}
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools.values())
    criteria = tools["search"].input_schema["properties"]["criteria"]
    assert "CIDR" in criteria["properties"]["destination"]["description"]
    unused = set(tools)

    async def call(name, **arguments):
        unused.discard(name)
        jsonschema.validate(arguments, tools[name].input_schema)
        result = await session.call_tool(name, arguments)
        assert not result.is_error, result
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    review = await call("get_review", repository="acme/shop", pull_request=7)
    assert review["review"]["state"] == "REVIEW_STATE_COMPLETE"
    [job] = review["jobs"]
    assert job["added"][0]["activity"]["package"]["name"] == "left-pad"
    base, head = job["base"]["id"], job["head"]["id"]
    assert (await call("compare_profiles", base_id=base, head_id=head))["comparison"] == job
    commits = {"repository": "acme/shop", "base_sha": "1" * 7, "head_sha": "2" * 7}
    assert (await call("compare_commits", **commits))["jobs"] == [job]
    assert len((await call("get_profile", id=head))["profile"]["associations"]) == 2
    listed = await call("list_profiles", filter={"run_id": 2}, since="2026-08-01T00:00:00Z")
    assert listed["profiles"] == [job["head"]]
    criteria = {"destination": "198.51.100.0/24", "kinds": ["ACTIVITY_KIND_CONTACTED"]}
    found = await call("search", criteria=criteria)
    assert {sighting["repository"] for sighting in found["sightings"]} == {"acme/shop"}
    assert found["coverage"]["unrecorded_jobs"] == 1

    assert (await call("list_alerts"))["alerts"] == []
    missing = await session.call_tool("get_alert", {"id": "0" * 16})
    assert missing.is_error and "no alert" in missing.content[0].text, missing
    unused.discard("get_alert")

    # The watch may begin after any number of them have landed.
    watch = asyncio.create_task(call("watch_profiles"))
    while not watch.done():
        await asyncio.to_thread(land_a_profile)
        await asyncio.wait([watch], timeout=1)
    assert watch.result()["profiles"][0]["identity"] == "IDENTITY_IMPORTED"
    assert not unused

    for arguments, cause in [
        ({"criteria": {"host": "a.test"}}, "host"),
        ({"criteria": {"destination": "a b"}}, "is no host"),
        ({"criteria": criteria, "repository": "secret/vault"}, "does not cover"),
    ]:
        result = await session.call_tool("search", arguments)
        assert result.is_error and cause in result.content[0].text, result


async def main(runprint, token, profile):
    runs = iter(range(100, 10_000))

    def land_a_profile():
        profile["run"]["run_id"] = str(next(runs))
        command = [runprint, "profile", "import", "-"]
        subprocess.run(command, input=json.dumps(profile), text=True, check=True)

    environment = {"RUNPRINT_READER_TOKEN": token}
    server = StdioServerParameters(command=runprint, args=["mcp"], env=environment)
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await check(session, land_a_profile)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3])["profile"]))
