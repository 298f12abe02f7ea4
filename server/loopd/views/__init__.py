"""What front ends draw, rendered once for all of them."""
