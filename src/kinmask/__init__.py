"""Photos in, object masks out, on an ordinary CPU, with no class labels."""
