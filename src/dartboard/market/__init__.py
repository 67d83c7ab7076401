"""Each market's rules: faults, fills, costs and limits."""
