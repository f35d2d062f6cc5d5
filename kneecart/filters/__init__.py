"""Scale-space derivatives, tensor eigenvalues, edges and corners."""
