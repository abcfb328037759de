"""Forecasts, plans and effects. Only `refresh` and `delphi` touch the store; the rest has no clock and no I/O.

Everything works on a `Panel`, a matrix of series × periods. Column `t` of any result uses the counts up to `t` and
nothing later, so one pass gives today's forecast and the record of all earlier ones. Models work on log(1 + count).
"""
