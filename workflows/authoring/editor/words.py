"""What an editor shows when the pointer rests on a key of the format."""

_REFERENCE = {
    "ref": "The value at this path when the step runs, or null.",
    "relative": "Now plus this duration, which may be negative.",
}

# By the name of a part, then by key at any depth within it. A step type has its `config_help`.
HOVER: dict[str, dict[str, str]] = {
    "template": {
        "schema": "Marks a template: a graph in an envelope that names it.",
        "definition": "What the workflow is called, and what it is about.",
        "key": "What starts and commands call it.",
        "name": "What people call it.",
        "subject_type": "The registered type of record that each instance is about.",
        "description": "Free text.",
        "graph": "The nodes, and the edges between them.",
    },
    "graph": {
        "schema": "Marks a graph.",
        "settings": "What applies to the whole graph.",
        "actor": "With on_behalf_of, steps act as the user who started the instance.",
        "max_steps": "The most visits in one instance, trigger and end included.",
        "nodes": "The steps: one trigger, at least one end, and all between.",
        "edges": "What follows each outcome of each node.",
        "id": "Unique in the graph. Edges and references name the node by it.",
        "from": "The id of the node that the edge leaves.",
        "to": "The id of the node that comes next.",
        "retry": "How often a failed attempt is repeated.",
        "escalations": "What to do while the node waits, level after level.",
    },
    "retry": {
        "max_attempts": "The most attempts, the first included.",
        "backoff": "Seconds before the second attempt, the third and so on. The last repeats.",
    },
    "escalation": {
        "after": "From the start of the visit, or from when the level before fired.",
        "actions": "They happen together or not at all.",
    },
    "party": {
        "kind": "A user by id, the user in a field, a role's members, or the instance's starter.",
        "id": "With the kind user.",
        "field": "With the kind field: a field of the type party.",
        "role": "With the kind role.",
    },
    "duration": {"calendar": "For business units, in place of the graph's calendar."},
    "condition": {
        "all": "Holds if each of these does.",
        "any": "Holds if one of these does.",
        "not": "Holds if this does not.",
        "field": "The path of the value to test.",
        "op": "in takes a list, between takes [low, high], and empty takes no value.",
        "value": "What to compare with: a literal or a reference.",
        "case": "Affects only contains on text.",
    },
    "reference": _REFERENCE,
    "value": _REFERENCE,
}
