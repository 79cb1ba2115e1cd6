"""Dense neural network training: weights, passes, losses, optimisers and size limits."""
