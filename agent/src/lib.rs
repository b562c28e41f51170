//! Records what CI jobs execute and reach.
