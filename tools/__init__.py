"""Training, evaluation and benchmark tools. The daemon never imports them."""
