"""The stages, their settings, and the planner that decides what each must compute."""
