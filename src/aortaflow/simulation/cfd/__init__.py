"""Navier-Stokes flow in simulated aortas, solved by OpenFOAM: exams whose WSS and pressure are known."""
