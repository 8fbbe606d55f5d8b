"""Graph mode: a guarded cache of recordings, each of which stands in for later calls.

A call goes `GraphCache` -> `Shelf` -> `Graph` -> `Path`. If no graph applies it is a
`RecordedCall`, whose Python runs, and which makes a graph if it can. A graph applies when

- the arguments have the same specs, which pick the shelf, and the others the same `keys`;
- its `Guards` hold, on the Python state that the code can reach;
- the tensors are related in the same way, which `Aliasing` tests;
- the conditions of its `Path` come out the same, on the tensors' values.

One that does not apply changes nothing, so the graphs can be tried in any order.
"""
