core_sources += \
	src/world/activity.c src/world/activity.h \
	src/world/call_number.c src/world/call_number.h \
	src/world/failure.h \
	src/world/glibc.c src/world/glibc.h \
	src/world/guests.c src/world/guests.h \
	src/world/interruption.c src/world/interruption.h \
	src/world/safepoint.c src/world/safepoint.h \
	src/world/signal_stack.c src/world/signal_stack.h \
	src/world/snapshot.c src/world/snapshot.h \
	src/world/socket_timeouts.c src/world/socket_timeouts.h \
	src/world/stop_signal.c src/world/stop_signal.h \
	src/world/thread.c src/world/thread.h \
	src/world/world.c src/world/world.h
