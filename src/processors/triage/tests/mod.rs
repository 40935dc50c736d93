mod gate;
mod retry;
