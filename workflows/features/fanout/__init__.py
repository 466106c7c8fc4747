"""Many children from one step: `stepwell.map` and `stepwell.parallel`."""
