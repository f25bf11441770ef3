"""Arrow and NumPy arrays: conversion, grouping and memory."""

# glibc hands a freed array back to the system if it is the largest so far, up to 32 MB, and the next array
# must then fault its pages in. After this block, which is never touched, it keeps them for reuse.
bytes(2**25 - 2**16)
