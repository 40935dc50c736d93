mod gate;
mod queue;
mod retry;
