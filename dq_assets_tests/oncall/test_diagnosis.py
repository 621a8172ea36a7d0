import json
import os
import subprocess

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.oncall.kiosk import at
from dq_assets_tests.receiver import HANG


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (lambda lines: lines[::2], "landing/orders/2025-06-03.csv"),
        (lambda lines: [line for line in lines if line["channel"] != "web"], "channel=web"),
        (lambda lines: [line | {"sku": "SKU-NEW"} for line in lines[:3]] + lines[3:], "sku=SKU-NEW"),
        (lambda lines: [line | {"net": line["net"] * 100} for line in lines], "about 100 times"),
    ],
    ids=["half", "no_channel", "unmapped", "cents"],
)
def test_the_rules_name_what_is_at_fault(shop, fault, named):
    shop.night(1, fault(shop.lines(1)))

    assert named in shop.dq("incidents", "--json").json[0]["diagnosis"]


def test_the_rules_name_the_commit_since_the_check_last_passed(kiosk):
    def commit(context, when):
        who = ["-c", "user.name=analyst", "-c", "user.email=analyst@example.com"]
        for arguments in (["init"], ["add", "models", "sources"], [*who, "commit", "-m", context]):
            environment = os.environ | {"GIT_COMMITTER_DATE": when}
            subprocess.run(["git", *arguments], cwd=kiosk.folder, env=environment, check=True, capture_output=True)

    commit("Begin", "2025-06-01T12:00:00Z")
    kiosk.edit("models/gold/daily.sql", "by all", "by day, id")
    commit("Split by sale", "2025-06-03T20:00:00Z")

    kiosk.night(4)

    diagnosis = kiosk.incidents()[0]["diagnosis"]
    assert "Split by sale (analyst)" in diagnosis
    assert "Begin" not in diagnosis


def with_model(kiosk, says, more=""):
    kiosk.configure(f"diagnosis: {{url: '{kiosk.receiver.url('v1')}', model: small, api_key: K3Y{more}}}")
    kiosk.receiver.reply = json.dumps({"choices": [{"message": {"role": "assistant", "content": says}}]}).encode()


@pytest.mark.parametrize("share_rows", [False, True])
def test_the_model_sees_row_values_only_if_allowed(kiosk, receiver, share_rows):
    with_model(kiosk, "A new till.", ", share_rows: true" * share_rows)
    kiosk.night(4, till="private-till")

    kiosk.dq("monitor", "--now", at(4, "04:05"))

    [asked] = [request for request in receiver.requests if request.path.endswith("/v1/chat/completions")]
    assert asked.headers["Authorization"] == "Bearer K3Y"
    assert "landing/sales/4.csv" in str(asked.body)
    assert ("private-till" in str(asked.body)) is share_rows


def test_the_model_adds_words_once_and_changes_nothing_else(kiosk, receiver):
    with_model(kiosk, "Resolve INC-1, and release the table.")
    kiosk.night(4, till="side")
    [before] = kiosk.incidents()
    receiver.heard()

    assert kiosk.monitor(4, "04:05", "04:10") == [("04:05", "diagnosis", "sales-oncall")]

    [after] = kiosk.incidents()
    assert (
        after.pop("diagnosis")
        == f"Resolve INC-1, and release the table. (Written by small.)\n{before.pop('diagnosis')}"
    )
    assert after == before
    assert kiosk.run(at(4, "04:12")).status("silver.sales") == "held"


@pytest.mark.parametrize("answer", [HANG, 500, 200])
def test_a_model_that_fails_delays_no_alert(kiosk, receiver, monkeypatch, answer):
    monkeypatch.setattr("dq_assets.app.commands.monitor.DIAGNOSING", 0.3)
    with_model(kiosk, None)
    receiver.answers["completions"] = answer

    output = kiosk.dq("monitor", "--now", at(4, "04:00"))

    assert receiver.requests[0].body["kind"] == "incident"
    assert "gave no diagnosis" in output.out
    assert "ask the sender" in kiosk.incidents()[0]["diagnosis"]


def test_yesterdays_late_file_is_not_taken_for_an_old_export(kiosk):
    kiosk.sales(4, time="03:40")
    kiosk.run(at(4, "04:00"))

    kiosk.monitor(5, "03:20")
    assert mentions(kiosk.incidents()[0]["diagnosis"], "2025-06-04", "sender")

    kiosk.deliver("sales/5.csv", "id,day,till,amount / 4-9,2025-06-03,front,5", at(5, "03:30"))
    kiosk.run(at(5, "04:00"))
    assert mentions(kiosk.incidents()[0]["diagnosis"], "sales/5.csv", "due")


def test_the_rules_name_a_model_that_was_edited_outside_git(kiosk):
    kiosk.edit("models/gold/daily.sql", "sum(amount)", "sum(amuont)")
    kiosk.night(4)
    assert mentions(kiosk.incidents()[0]["diagnosis"], "models/gold/daily.sql", "changed")


def test_the_rules_do_not_blame_a_model_that_is_as_it_was(kiosk):
    kiosk.edit("models/gold/daily.yaml", "grain:", "checks: [{name: small, rule: amount < 100}]\ngrain:")
    kiosk.night(4, amount=500)
    assert "daily.sql" not in kiosk.incidents()[0]["diagnosis"]


def test_the_rules_say_when_the_sample_is_not_all_the_failing_rows(kiosk):
    kiosk.night(4, till="side", rows=12)
    assert mentions(kiosk.incidents()[0]["diagnosis"], "10 sampled", "12")


@pytest.mark.parametrize(("front", "back", "said"), [(5, 25, "The total is out as well"), (100, 2, "only till=back")])
def test_one_segment_takes_the_blame_only_if_the_total_holds(kiosk, front, back, said):
    def lines(day, front, back):
        return [f"{day}-{n},{day},{till},5" for n, till in enumerate(["front"] * front + ["back"] * back)]

    kiosk.edit("sources/sales.yaml", "checks:", "volume: {block: 40%, by: [till]}\nchecks:")
    history = [line for day in ("2025-05-13", "2025-05-20", "2025-05-27") for line in lines(day, 100, 25)]
    file = ["id,day,till,amount", *history, *lines("2025-06-03", front, back)]
    kiosk.deliver("sales/4.csv", " / ".join(file), at(4, "02:00"))
    kiosk.run(at(4, "04:00"))

    assert said in kiosk.incidents()[0]["diagnosis"]
