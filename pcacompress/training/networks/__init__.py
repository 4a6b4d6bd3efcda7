"""The model's five networks, in PyTorch.

Each file gathers a network's examples, gives its loss, and exports its weights as the integer
arrays that the codec runs with NumPy alone.
"""
