"""The scenario generator: workflows with parameters in, tasks with checks and a solution out."""
