//! Many machines on one study: a node daemon and job submission, on NATS JetStream.
