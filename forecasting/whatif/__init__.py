"""What if an origin doubles, or a route closes? The consequences of a user's assumptions, which are no prediction.

`baseline` holds the forecast as paths of whole people, `naming` finds what a scenario's words mean, `groups` moves
the people, and `running` reads the results off. `stored` takes the figures from the store.
"""
