core_sources += \
	src/reclaim/answers.h \
	src/reclaim/attachments.c src/reclaim/attachments.h \
	src/reclaim/exemptions.c src/reclaim/exemptions.h \
	src/reclaim/finalizers.c src/reclaim/finalizers.h \
	src/reclaim/generations.c src/reclaim/generations.h \
	src/reclaim/held.c src/reclaim/held.h \
	src/reclaim/probation.c src/reclaim/probation.h \
	src/reclaim/quarantine.c src/reclaim/quarantine.h \
	src/reclaim/sites.c src/reclaim/sites.h \
	src/reclaim/sweep.c src/reclaim/sweep.h \
	src/reclaim/weak.c src/reclaim/weak.h \
	src/reclaim/zombies.c src/reclaim/zombies.h
