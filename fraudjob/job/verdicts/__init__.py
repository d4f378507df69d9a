"""Take in analysts' verdicts on the queue, and measure the queue by them."""
