"""Incidents, escalation, the SLA, the daily report and diagnosis."""
