"""One driver per firmware protocol: each turns a link into samples."""
