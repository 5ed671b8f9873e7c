"""What looking rows up by key costs, in simulated time."""

from tests.support.rig import event

COLUMNS = {"fields": {"Key": "singleLineText", "Name": "singleLineText"}}
FIELDS = {"rare": {"value": "name", "write": "on_create"}, "common": "name"}


def test_rows_that_were_looked_up_are_written_before_the_answer_goes_stale(simulated_rig):
    rig = simulated_rig
    rig.sandbox.seed_base(dict.fromkeys(FIELDS, COLUMNS))
    rig.start(
        [
            {"from": f"erp/{name}", "to": f"catalog/{name}", "key_field": "Key"}
            | {"fields": {"Name": field}}
            for name, field in FIELDS.items()
        ],
        connections={"catalog": rig.airtable(batch_size=10, limits=[{"calls": 1, "per": "2s"}])},
    )
    rig.send(*(event("common" if n % 40 else "rare", n, {"name": "x"}) for n in range(600)))
    rig.wait(150)
    assert [len(rig.sandbox.rows(name)) for name in FIELDS] == [15, 585]
    assert len(rig.sandbox.log("list")) == 1
