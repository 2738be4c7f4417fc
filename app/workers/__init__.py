"""What runs beside the server: the queue, and the workers for training, layouts and experiments."""
