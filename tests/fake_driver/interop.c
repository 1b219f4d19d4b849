// Images that a camera shares with CUDA. They hold nothing here.
#include "fake.h"

int cuGraphicsEGLRegisterImage(void **resource, void *image, unsigned flags) { MAY_FAIL(); return *resource = image, 0; }
int cuGraphicsResourceGetMappedEglFrame(void *frame, void *resource, unsigned index, unsigned level) { MAY_FAIL(); return 0; }
int cuGraphicsUnregisterResource(void *resource) { MAY_FAIL(); return 0; }
