//! Topology, and one interface over CUDA and OpenCL.
