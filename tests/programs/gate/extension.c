/* A CPython module whose one function forgets a reference, if given something true. */
#include <Python.h>

static PyObject *measure(PyObject *module, PyObject *forget)
{
    (void)module;
    PyObject *text = PyUnicode_FromFormat("%0100d", 7);
    if (!text)
        return NULL;
    Py_ssize_t length = PyUnicode_GetLength(text);
    if (!PyObject_IsTrue(forget))
        Py_DECREF(text);
    return PyLong_FromSsize_t(length);
}

static PyMethodDef methods[] = { { "measure", measure, METH_O, NULL }, { NULL, NULL, 0, NULL } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "extension",
                                  .m_methods = methods };

PyMODINIT_FUNC PyInit_extension(void)
{
    return PyModule_Create(&definition);
}
