"""Numerical code that several families of stages share: windows, resampling, LNMF and SIMD vectors."""
