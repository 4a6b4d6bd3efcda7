"""Reading and writing pictures, with their depth, alpha, orientation and metadata intact."""
