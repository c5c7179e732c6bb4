//! Locks, their queues and deadlock detection
