"""ShockBench's Agent contract: what its agents see and send."""
