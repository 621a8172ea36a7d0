import pytest

from dq_assets_tests.oncall.kiosk import at
from dq_assets_tests.oncall.test_diagnosis import with_model

MUSING = "Let me see. " * 200


@pytest.mark.parametrize(
    ("content", "answered"),
    [
        (f"<think>\n{MUSING}</think>\n\nA new till.", True),
        (f"{MUSING}</think>A new till.", True),
        ([{"type": "thinking", "thinking": MUSING}, {"type": "text", "text": "A new till."}], True),
        (f"<think>{MUSING}", False),
    ],
    ids=["tags", "opened_by_the_prompt", "parts", "unfinished"],
)
def test_the_diagnosis_is_the_answer_without_the_thinking(kiosk, content, answered):
    with_model(kiosk, content)

    kiosk.dq("monitor", "--now", at(4, "04:00"))

    diagnosis = kiosk.incidents()[0]["diagnosis"]
    assert diagnosis.startswith("A new till. (Written by small.)") is answered
    assert "Let me see" not in diagnosis
