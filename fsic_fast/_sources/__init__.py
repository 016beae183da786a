"""Where rows come from. A source gives a sample of them, and folds a function over them all."""
