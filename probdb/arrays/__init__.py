"""Arrow and NumPy arrays: conversion, grouping and memory."""
