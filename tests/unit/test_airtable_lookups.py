"""What looking rows up by key costs, and whom it delays, in simulated time."""

from tests.support.rig import event

COLUMNS = {"fields": dict.fromkeys(("Key", "Name", "Note"), "singleLineText")}
NAMES = {"guarded": {"value": "name", "write": "on_create"}, "plain": "name"}


def start(rig, **settings):
    rig.sandbox.seed_base(dict.fromkeys(NAMES, COLUMNS))
    routes = [
        {"from": f"erp/{table}", "to": f"catalog/{table}", "key_field": "Key"}
        | {"fields": {"Name": name, "Note": "note"}}
        for table, name in NAMES.items()
    ]
    return rig.start(routes, connections={"catalog": rig.airtable(batch_size=10, **settings)})


def named(table, keys):
    return [event(table, key, {"name": "x", "note": "x"}) for key in keys]


def test_rows_that_were_looked_up_are_written_before_the_answer_goes_stale(simulated_rig):
    rig = start(simulated_rig, limits=[{"calls": 1, "per": "2s"}])
    rig.send(*(event("plain" if n % 40 else "guarded", n, {"name": "x"}) for n in range(600)))
    rig.wait(150)
    assert [len(rig.sandbox.rows(table)) for table in NAMES] == [15, 585]
    assert len(rig.sandbox.log("list")) == 1


def test_one_lookup_after_another_keeps_no_older_row_waiting(simulated_rig):
    rig = start(simulated_rig)
    needing_none = [event("guarded", key, {"note": "y"}) for key in "ABC"]
    guarded = named("guarded", range(900))
    rig.send(*needing_none, *guarded[:150], *named("plain", range(30)), *guarded[150:])
    rig.wait(25)
    tables = [entry["table"] for entry in rig.sandbox.log("upsert")]
    assert tables[:25].count("plain") == 3
