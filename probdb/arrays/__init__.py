"""Arrow and NumPy arrays: conversion, grouping and memory."""

# glibc hands a large freed block back to the system, so the next array must fault its pages in again. But it
# keeps blocks up to the largest size that it has freed so far, below 32 MB. So allocate and free one of that
# size. It is never written to, and takes no memory.
bytes(2**25 - 2**16)
