"""The stage contract, the graph, keys, planning and publishing. It knows no stage."""
