"""Train the models' small networks with PyTorch.

There is a file for each kind of network. It gathers the examples, defines the loss, and exports the
weights as integer arrays, which the codec runs with NumPy alone.
"""
